pippin_room(USES formats/coreml/detector targets)
