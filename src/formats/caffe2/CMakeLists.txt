pippin_room(USES ops wire)
