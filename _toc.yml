format: jb-book
root: book/intro
parts:
  - caption: Before you start
    chapters:
      - file: book/primer
  - caption: Learning the chain
    chapters:
      - file: book/01_model
      - file: book/02_observations
      - file: book/03_pairs
  - caption: Designing observations
    chapters:
      - file: book/04_arms
      - file: book/05_bins
      - file: book/06_clusters
  - caption: Acting
    chapters:
      - file: book/07_beliefs
      - file: book/08_exploration
      - file: book/09_baselines
      - file: book/10_movielens
  - caption: Past the paper
    chapters:
      - file: book/11_limit
      - file: book/12_anytime
      - file: book/13_rivals
  - caption: Real logs
    chapters:
      - file: book/14_fitting
      - file: book/15_verdict
      - file: book/16_replay
      - file: book/17_decision
      - file: book/your_log
  - caption: The frontier
    chapters:
      - file: book/18_from_nothing
      - file: book/19_square_root
  - caption: For a course
    chapters:
      - file: book/teaching
      - file: book/lectures
      - file: book/grading
      - file: book/assignments/pairs
      - file: book/assignments/bins
      - file: book/assignments/filter
      - file: book/assignments/policy
      - file: book/assignments/movielens
      - file: book/assignments/replay
  - caption: Appendices
    chapters:
      - file: book/guarantees
      - file: book/detours
      - file: book/glossary
      - file: book/notation
      - file: book/api
      - file: book/performance
      - file: book/contributing
      - file: book/bibliography
