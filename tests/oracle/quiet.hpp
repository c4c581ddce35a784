#pragma once

/// Finds the moments at which no thread but the main one can move. The program is linked so that the
/// library's calls to start a thread and to sleep on a futex pass through here.
namespace oracle {

/// For the main thread: returns at the next quiet point, or ends the process if none comes.
void settle();

/// Lets every other thread go as far as it can first, which decides a race the same way every time.
void giveWay();

}  // namespace oracle
