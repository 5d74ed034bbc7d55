pippin_folder(USES formats/coreai)
