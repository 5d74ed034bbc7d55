pippin_room(USES formats/coreai)
