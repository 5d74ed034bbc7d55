pippin_folder(HOT USES meanings)
