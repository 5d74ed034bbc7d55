pippin_room(USES formats/coreml/classical formats/coreml/formulas)
