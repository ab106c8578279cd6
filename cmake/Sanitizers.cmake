set(SHAPEPROOF_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")
set(SHAPEPROOF_SANITIZE_ONLY "" CACHE STRING
  "A regular expression for the targets to instrument. Empty means all.")

# A target that is left out keeps its usual flags, so the compiler cache serves it.
function(shapeproof_sanitize target)
  if(NOT SHAPEPROOF_SANITIZE)
    return()
  endif()
  target_link_options(${target} PRIVATE -fsanitize=${SHAPEPROOF_SANITIZE})
  if(SHAPEPROOF_SANITIZE_ONLY STREQUAL "" OR target MATCHES "${SHAPEPROOF_SANITIZE_ONLY}")
    # -Og compiles fastest. Instrumented code draws false warnings from GCC.
    set(flags -fsanitize=${SHAPEPROOF_SANITIZE} -fno-sanitize-recover=all
              -fno-omit-frame-pointer -Og -w)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
    if(target STREQUAL "shapeproof_guard_core")
      # At -Og, GCC cannot inline what xxHash insists on.
      target_compile_definitions(${target} PRIVATE XXH_NO_INLINE_HINTS=1)
    endif()
  endif()
endfunction()
