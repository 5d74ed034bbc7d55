pippin_room(USES passes)
