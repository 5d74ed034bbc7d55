pippin_room(USES edits tuning)
