// Sound files, for the inputs and outputs that are waveforms.
#pragma once

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// By its extension.
bool is_sound_file(const std::string& path);

/// An array without a name: floats [channels, frames] from -1 to 1, with the file's rate.
Array load_sound(const std::string& path);

/// The recording with so many channels and at this rate. One channel is the mean of all.
Tensor sound_as(const Array& recording, int64_t channels, int64_t rate);

/// The value that stands for full loudness at the port.
double full_scale_of(const Port& port);

/// The recording at the port's rate, channels and scale, in consecutive pieces of a length that it
/// takes. Silence fills the last. A port without a rate gets the recording's own.
Tensors sound_windows(const Array& recording, const Port& port);

/// A run for each window of the sample's recordings, which are named for their inputs. A sample
/// without any stays as it is.
std::vector<Arrays> cut_recordings(const Arrays& sample, const std::vector<Port>& inputs);

/// From floats [channels, frames], with 16 bits. What lies beyond -1 or 1 is clipped.
void save_wav(const std::string& path, const Tensor& sound, int64_t rate);

}  // namespace pippin
