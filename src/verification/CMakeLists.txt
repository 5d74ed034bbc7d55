pippin_folder(USES decoders/generation edits verification/judge)
