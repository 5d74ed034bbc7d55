pippin_room(USES ir)
