pippin_folder(USES ops)
