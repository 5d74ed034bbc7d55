pippin_folder(USES passes)
