pippin_folder(USES engines)
