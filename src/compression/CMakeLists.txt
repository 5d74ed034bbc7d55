pippin_folder(USES compression/probing compression/rounding)
