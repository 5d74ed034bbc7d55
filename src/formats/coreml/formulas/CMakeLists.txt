pippin_room(USES ops)
