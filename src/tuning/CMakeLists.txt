pippin_folder(USES compression)
