"""`python -m hypersweep -- COMMAND...` runs the agent."""

from hypersweep.agent.main import main

if __name__ == "__main__":
    main()
