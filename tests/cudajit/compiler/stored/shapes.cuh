namespace shapes {
struct Pair { char tag; double value; };
enum class Mode : unsigned char { plain, fancy };
}
