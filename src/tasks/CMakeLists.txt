pippin_folder(USES meanings)
