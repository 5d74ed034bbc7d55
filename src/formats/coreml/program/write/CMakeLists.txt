pippin_room(USES ops formats/coreml/program)
