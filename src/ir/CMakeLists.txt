pippin_folder(HOT USES base)
