pippin_room(USES base)
