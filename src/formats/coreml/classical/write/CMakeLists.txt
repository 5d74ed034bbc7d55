pippin_room(USES formats/coreml/classical)
