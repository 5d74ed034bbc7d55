pippin_room(USES base LIBRARIES protozero)
