pippin_room(USES formats/coreml/classical/write formats/coreml/network/write targets/coreml/program)
