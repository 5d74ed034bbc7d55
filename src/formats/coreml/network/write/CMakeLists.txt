pippin_room(USES formats/coreml/network ops)
