"""A comment describes its own declaration and never a neighbour."""

from tests.generator.docs.support import Sample, shown


def test_comments_before_and_after_members():
    sample = Sample("""
        /** The enum. */
        typedef enum {
            A, /**< First. */
            B,
            /** Third. */
            C,
            D  ///< Last,
               ///< on two lines.
        } Kind;
        typedef struct { int x; /**< Across. */ int y; int z; /**< Up. */ } Point; /**< A point. */
    """)
    assert {name: sample[name] for name in sample.declarations} == {
        "Kind": "The enum.",
        "Kind.A": "First.",
        "Kind.B": "",
        "Kind.C": "Third.",
        "Kind.D": "Last, on two lines.",
        "Point": "A point.",
        "Point.x": "Across.",
        "Point.y": "",
        "Point.z": "Up.",
    }


def test_backward_comments_that_stand_before_their_members():
    sample = Sample("""
        typedef enum {
            /**< First. */
            A,
            /**< Second. */
            B,
            C
        } Kind;
    """)
    assert [sample[f"Kind.{name}"] for name in "ABC"] == ["First.", "Second.", ""]


def test_a_backward_comment_on_the_next_line():
    sample = Sample("""
        typedef struct {
            int x;
                /**< Across. */
            int y;
        } Point;
    """)
    assert (sample["Point.x"], sample["Point.y"]) == ("Across.", "")


def test_a_return_type_on_its_own_line():
    assert Sample("/** Starts. */\nint\nstart(int a,\n int b);")["start"] == "Starts."


def test_a_comment_on_what_is_compiled_out_is_kept_apart():
    sample = Sample("""
        #ifdef _WIN32
        /** Windows only. */
        int windows(void);
        #endif
        int portable(void);
    """)
    assert sample["portable"] == ""
    assert shown(sample.docs.overview) == "Only in C windows Windows only."


def test_a_comment_in_the_branch_that_is_not_taken():
    sample = Sample("""
        #ifdef NO_INLINE
        /** Links. */
        int link(void);
        #else
        int link(void);
        #endif
        int other(void);
    """)
    assert (sample["link"], sample["other"]) == ("Links.", "")


def test_a_macro_with_parameters_keeps_its_comment_to_itself():
    sample = Sample("/** Doubles. */\n#define TWICE(x) (2 * (x))\n#define ONE 1\n")
    assert sample["ONE"] == ""
    assert "Doubles." in sample.docs.overview


def test_a_comment_inside_a_string_is_none():
    sample = Sample('#define TEXT "/** no */"\n#define ONE 1\n')
    assert (sample["TEXT"], sample["ONE"], sample.docs.overview) == ("", "", "")


def test_a_class_lists_its_members():
    sample = Sample("""
        /** A copy. */
        typedef struct {
            int from; /**< Source. */
            union { int a; /**< Either. */ float b; };
        } Copy;
    """)
    docstring = sample.docs.class_docstring(sample.declarations["Copy"])
    assert docstring == "A copy.\n\nAttributes\n----------\n``from_``\n    Source.\na\n    Either."


def test_groups_and_pages():
    sample = Sample(r"""
        /** \defgroup CUDA_MEM Memory
         * About memory; see \ref options.
         * @{ */
        int inside(void);
        /** @} */
        int outside(void);
        /** Joins.
         * \ingroup CUDA_MEM */
        int joined(void);
        /** \defgroup options All options
         * Nothing is declared here. */
    """)
    (group,), (page,) = sample.docs.groups, sample.docs.pages
    assert (group.title, group.module, page.title) == ("Memory", "mem", "All options")
    assert group.docstring == "Memory\n\nAbout memory; see All options (`sample.options`)."
    assert [sample.docs.group_of(f) for f in sample.header.functions] == [group, None, group]


def test_the_notice_is_the_opening_comment():
    sample = Sample("/*\n * Copyright Example.\n *\n * Keep this.\n */\n/** One. */\n#define A 1\n")
    assert sample.docs.notice == "Copyright Example.\n\nKeep this."
    assert Sample("/* Just a remark. */\nint f(void);").docs.notice == ""
