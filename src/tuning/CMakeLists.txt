pippin_room(USES compression)
