pippin_room(USES formats/coreml/program/write targets/coreml)
