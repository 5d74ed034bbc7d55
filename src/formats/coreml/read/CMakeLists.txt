pippin_room(USES formats/coreml/program/read)
