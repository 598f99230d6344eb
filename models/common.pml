// What all the models use. Each defines WEAKNESSES(X) first, as the list of its rules to break.

// The environment variable WEAKNESS breaks one rule, so that one build serves many runs. Each is
// explained where it is used.
#define WEAK(rule) weak_##rule
#define DECLARE(rule) bool WEAK(rule);
#define READ(rule) now.WEAK(rule) = getenv("WEAKNESS") && !strcmp(getenv("WEAKNESS"), #rule);
WEAKNESSES(DECLARE)

#define BIT(b) (1 << (b))
#define HAS(set, b) (((set) & BIT(b)) != 0)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3))
#define MAX(a, b) ((a) > (b) -> (a) : (b))
