pippin_room(USES ops runtime)
