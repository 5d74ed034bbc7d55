pippin_room(USES measure passes)
