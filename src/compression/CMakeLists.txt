pippin_room(USES compression/rounding measure)
