pippin_room(USES apple passes sources)
