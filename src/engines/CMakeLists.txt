pippin_folder(USES apple decoders)
