pippin_folder(USES formats/coreml/classical)
