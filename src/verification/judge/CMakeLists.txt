pippin_folder(HOT USES compression/rounding verification/inputs)
