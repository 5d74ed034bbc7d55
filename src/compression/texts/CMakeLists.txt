pippin_folder(USES compression decoders/generation)
