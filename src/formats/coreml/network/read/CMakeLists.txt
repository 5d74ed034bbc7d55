pippin_room(USES formats/coreml/formulas formats/coreml/network)
