pippin_folder(HOT USES runtime)
