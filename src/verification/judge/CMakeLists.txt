pippin_folder(USES verification/inputs)
