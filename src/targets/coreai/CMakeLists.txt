pippin_room(USES formats/coreai/read formats/coreai/write targets)
