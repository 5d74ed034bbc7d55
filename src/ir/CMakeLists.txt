pippin_room(HOT USES base)
