pippin_room(USES formats/coreml/network/read formats/coreml/program/read)
