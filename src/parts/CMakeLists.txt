pippin_folder(USES manifest passes)
