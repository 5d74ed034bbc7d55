pippin_folder(USES decoders)
