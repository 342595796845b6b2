/* Macros that define a message's call for each number of arguments. They are not for clients. */
#ifndef FARSIDE_GASNET_ARGUMENTS_H
#define FARSIDE_GASNET_ARGUMENTS_H

/* FARSIDE_GASNET_EACH_3(F) is F(0) F(1) F(2). */
#define FARSIDE_GASNET_EACH_0(F)
#define FARSIDE_GASNET_EACH_1(F) FARSIDE_GASNET_EACH_0(F) F(0)
#define FARSIDE_GASNET_EACH_2(F) FARSIDE_GASNET_EACH_1(F) F(1)
#define FARSIDE_GASNET_EACH_3(F) FARSIDE_GASNET_EACH_2(F) F(2)
#define FARSIDE_GASNET_EACH_4(F) FARSIDE_GASNET_EACH_3(F) F(3)
#define FARSIDE_GASNET_EACH_5(F) FARSIDE_GASNET_EACH_4(F) F(4)
#define FARSIDE_GASNET_EACH_6(F) FARSIDE_GASNET_EACH_5(F) F(5)
#define FARSIDE_GASNET_EACH_7(F) FARSIDE_GASNET_EACH_6(F) F(6)
#define FARSIDE_GASNET_EACH_8(F) FARSIDE_GASNET_EACH_7(F) F(7)
#define FARSIDE_GASNET_EACH_9(F) FARSIDE_GASNET_EACH_8(F) F(8)
#define FARSIDE_GASNET_EACH_10(F) FARSIDE_GASNET_EACH_9(F) F(9)
#define FARSIDE_GASNET_EACH_11(F) FARSIDE_GASNET_EACH_10(F) F(10)
#define FARSIDE_GASNET_EACH_12(F) FARSIDE_GASNET_EACH_11(F) F(11)
#define FARSIDE_GASNET_EACH_13(F) FARSIDE_GASNET_EACH_12(F) F(12)
#define FARSIDE_GASNET_EACH_14(F) FARSIDE_GASNET_EACH_13(F) F(13)
#define FARSIDE_GASNET_EACH_15(F) FARSIDE_GASNET_EACH_14(F) F(14)
#define FARSIDE_GASNET_EACH_16(F) FARSIDE_GASNET_EACH_15(F) F(15)

/* F(0) to F(16), for an F that uses those above. */
#define FARSIDE_GASNET_EACH_COUNT(F) \
  F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16)

#define FARSIDE_GASNET_PARAMETER(i) , int32_t farside_arg##i
#define FARSIDE_GASNET_ELEMENT(i) farside_args[i] = farside_arg##i;
#define FARSIDE_GASNET_UNWRAPPED(...) __VA_ARGS__

/* Defines `name(parameters, M arguments)` as `call(..., array of the arguments, M)`. The array has
 * a spare element, since C has no empty ones; it is left unwritten, as every store shows in the
 * rate of messages. */
#define FARSIDE_GASNET_WITH_ARGUMENTS(Result, name, M, parameters, call, ...)                  \
  FARSIDE_GASNET_INLINE Result name(                                                           \
      FARSIDE_GASNET_UNWRAPPED parameters FARSIDE_GASNET_EACH_##M(FARSIDE_GASNET_PARAMETER)) { \
    int32_t farside_args[M + 1];                                                               \
    FARSIDE_GASNET_EACH_##M(FARSIDE_GASNET_ELEMENT)                                            \
        call(__VA_ARGS__, M == 0 ? NULL : farside_args, M);                                    \
  }

/* `stem`, then one less than the number of the other arguments, then `suffix`. */
#define FARSIDE_GASNET_COUNTED(stem, suffix, ...)                                                 \
  FARSIDE_GASNET_PICK(stem, suffix, __VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, \
                      2, 1, 0, none)
#define FARSIDE_GASNET_PICK(stem, suffix, last, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, M, \
                            ...)                                                                   \
  stem##M##suffix

#endif
