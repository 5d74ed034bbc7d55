pippin_room(HOT USES runtime)
