pippin_folder(USES formats/coreml/classical/read formats/coreml/network/read formats/coreml/program/read)
