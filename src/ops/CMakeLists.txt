pippin_folder(USES ir)
