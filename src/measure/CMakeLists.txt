pippin_room(USES data passes)
