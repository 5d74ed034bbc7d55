pippin_folder(USES formats/coreml/classical/write formats/coreml/network/write targets/coreml/program)
