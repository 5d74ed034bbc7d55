pippin_room(USES formats/coreml/container)
