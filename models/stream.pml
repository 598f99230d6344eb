// The life of one stream: it is opened, written, and ended or sealed, perhaps with new members.
// docs/model.md is the guide, and models/check sets the bounds.
//
// A request and its reply are one step. Nobody has to take a step, so a mount may die or sleep
// anywhere, any message may be lost or late, and each round may reach any set of bricks.
#include "bounds.pml"
#include "history.pml"
#include "brick.pml"
#include "opening.pml"
#include "mount.pml"
#include "seal.pml"
#include "faults.pml"

init {
    atomic {
        c_code { WEAKNESSES(READ) };
#if OPENING && N == 2
        if
        :: brick[0].sole_turn = 1; sync(0) // the mark passes from stream to stream
        :: skip
        fi;
#endif
        run Mount();
        run Bricks();
#if OPENING
        run Rival();
#endif
#if SEALERS >= 1
        run Sealer(1);
#endif
#if SEALERS >= 2
        run Sealer(2);
#endif
#if SEALERS >= 3
        run Sealer(3);
#endif
    }
}
